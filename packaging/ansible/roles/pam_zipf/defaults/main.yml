---
# meta/argument_specs.yml describes each variable.
pam_zipf_enforce: true
pam_zipf_check_logins: false
pam_zipf_check_sssd_logins: false
pam_zipf_settings: {}
pam_zipf_lists: []
pam_zipf_fleet_bundle: ""
pam_zipf_fleet_discard_counts: false
pam_zipf_package_files: {}
pam_zipf_allow_unsigned_rpms: false
pam_zipf_stack_manager: "{{ 'pam-auth-update' if ansible_facts.os_family == 'Debian' else 'authselect' }}"
pam_zipf_run_doctor: true
