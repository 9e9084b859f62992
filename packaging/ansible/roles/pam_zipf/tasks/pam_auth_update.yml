---
- name: Read the enabled pam-auth-update profiles
  ansible.builtin.slurp:
    src: /var/lib/pam/password
  register: pam_zipf_profiles

# The zipf-audit profile would disable enforcement regardless of pam_zipf_enforce.
- name: Enable the profiles zipf and zipf-precheck
  ansible.builtin.command: pam-auth-update --package --remove zipf-audit --enable zipf zipf-precheck
  environment:
    DEBIAN_FRONTEND: noninteractive
  changed_when: true
  when: >-
    pam_zipf_profiles.content | b64decode | regex_findall('(?m)^Module: (zipf.*)$') | sort != ['zipf', 'zipf-precheck']

- name: Read the enabled pam-auth-update profiles of the auth stack
  ansible.builtin.slurp:
    src: /var/lib/pam/auth
  register: pam_zipf_auth_profiles

- name: Enable or disable the profile zipf-login
  ansible.builtin.command: pam-auth-update --package {{ '--enable' if pam_zipf_check_logins | bool else '--remove' }} zipf-login
  environment:
    DEBIAN_FRONTEND: noninteractive
  changed_when: true
  when: >-
    ('Module: zipf-login' in (pam_zipf_auth_profiles.content | b64decode).splitlines()) != pam_zipf_check_logins | bool
