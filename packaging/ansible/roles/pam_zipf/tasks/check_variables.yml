---
- name: Check pam_zipf_settings
  ansible.builtin.assert:
    that: "'enforce' not in pam_zipf_settings"
    fail_msg: pam_zipf_settings must not contain `enforce`; set pam_zipf_enforce instead
    quiet: true

- name: Check pam_zipf_lists
  ansible.builtin.assert:
    that:
      # The name is also a file name in the cache directory.
      - item.name is match('[A-Za-z0-9][A-Za-z0-9._-]{0,63}$')
      - item.state | default('present') == 'absent' or item.keys() | intersect(['src', 'path', 'entries']) | length == 1
    fail_msg: "pam_zipf_lists: {{ item.name }} needs a valid name and exactly one of src, path and entries"
    quiet: true
  loop: "{{ pam_zipf_lists }}"
  loop_control:
    label: "{{ item.name }}"
