---
# `zipfctl fleet join` is idempotent, so it runs every time, and also verifies the connection.
- name: Join the fleet
  when: not ansible_check_mode
  vars:
    # /run is in memory, so the key is not written to disk.
    pam_zipf_bundle_copy: /run/zipf-ansible.bundle
  block:
    - name: Copy the bundle
      ansible.builtin.copy:
        src: "{{ pam_zipf_fleet_bundle }}"
        dest: "{{ pam_zipf_bundle_copy }}"
        owner: root
        group: root
        mode: "0600"
      diff: false
      changed_when: false

    # Standard input is not a terminal, so the command fails instead of prompting.
    - name: Run zipfctl fleet join
      ansible.builtin.command:
        argv: >-
          {{ ['zipfctl', 'fleet', 'join', '--json', pam_zipf_bundle_copy]
             + (['--yes'] if pam_zipf_fleet_discard_counts | bool else []) }}
        stdin: "no"
      register: pam_zipf_join
      changed_when: pam_zipf_join.rc == 0 and (pam_zipf_join.stdout | from_json).changed
  always:
    - name: Delete the copy of the bundle
      ansible.builtin.file:
        path: "{{ pam_zipf_bundle_copy }}"
        state: absent
      changed_when: false
