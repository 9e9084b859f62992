---
pam_zipf_drop_in: /etc/zipf/zipfd.toml.d/50-ansible.toml
pam_zipf_drop_in_settings: "{{ pam_zipf_settings | combine({'enforce': pam_zipf_enforce | bool}) }}"
pam_zipf_login_scope: >-
  {{ ('sssd' if pam_zipf_check_sssd_logins | bool else 'local') if pam_zipf_check_logins | bool else 'none' }}
# Holds the package files and list sources that the role copies from the control node.
pam_zipf_cache_directory: /var/cache/zipf-ansible
pam_zipf_package_format: "{{ 'deb' if ansible_facts.os_family == 'Debian' else 'rpm' }}"
pam_zipf_package_names:
  daemon: zipfd
  module: "{{ 'libpam-zipf' if pam_zipf_package_format == 'deb' else 'pam_zipf' }}"
  selinux: zipfd-selinux
