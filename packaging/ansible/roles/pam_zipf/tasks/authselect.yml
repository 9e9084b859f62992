---
- name: Add pam_zipf to the authselect profile
  ansible.builtin.command: zipf-authselect --json enable --logins={{ pam_zipf_login_scope }}
  register: pam_zipf_authselect
  changed_when: pam_zipf_authselect.rc == 0 and (pam_zipf_authselect.stdout | from_json).changed
  when: not ansible_check_mode
