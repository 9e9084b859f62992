---
- name: Write the drop-in
  ansible.builtin.template:
    src: drop-in.toml.j2
    dest: "{{ pam_zipf_drop_in }}"
    owner: root
    group: root
    mode: "0644"
    validate: zipfctl --config %s config check
  notify: Reload zipfd

# Before any task that can fail: a later run would find the drop-in unchanged, and not reload.
- name: Activate the drop-in
  ansible.builtin.meta: flush_handlers

- name: Read the effective configuration
  ansible.builtin.command: zipfctl config show --json
  register: pam_zipf_config
  changed_when: false

# A fleet's policy is meant to supersede the host's settings.
- name: Check that no later drop-in overrides a setting
  ansible.builtin.assert:
    that: pam_zipf_source_file == pam_zipf_drop_in
    fail_msg: "{{ pam_zipf_source_file }} overrides `{{ item }}`"
    quiet: true
  vars:
    pam_zipf_setting: "{{ (pam_zipf_config.stdout | from_json).settings[item] }}"
    pam_zipf_source_file: "{{ pam_zipf_setting.supersedes | default(pam_zipf_setting.source, true) }}"
  loop: "{{ pam_zipf_drop_in_settings | list }}"
  when: not ansible_check_mode

- name: Enable and start the socket
  ansible.builtin.systemd_service:
    name: zipfd.socket
    enabled: true
    state: started
  when: not ansible_check_mode or pam_zipf_package_names.daemon in ansible_facts.packages
