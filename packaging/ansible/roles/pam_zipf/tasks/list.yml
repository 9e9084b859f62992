---
# Imports or removes pam_zipf_list.
- name: Import the list {{ pam_zipf_list.name }}
  when: pam_zipf_list.state | default('present') == 'present'
  vars:
    pam_zipf_list_file: "{{ pam_zipf_list.path | default(pam_zipf_cache_directory ~ '/' ~ pam_zipf_list.name ~ '.list') }}"
  block:
    - name: Copy the source of {{ pam_zipf_list.name }}
      ansible.builtin.copy:
        src: "{{ pam_zipf_list.src | default(omit) }}"
        content: "{{ pam_zipf_list.entries | join('\n') ~ '\n' if 'entries' in pam_zipf_list else omit }}"
        dest: "{{ pam_zipf_list_file }}"
        owner: root
        group: root
        mode: "0600"
      diff: false
      when: "'path' not in pam_zipf_list"

    # Unconditional, so that changed options and a corrupt or removed list are corrected too.
    - name: Run zipfctl list add {{ pam_zipf_list.name }}
      ansible.builtin.command:
        argv: >-
          {{ ['zipfctl', 'list', 'add', '--json', pam_zipf_list.name, pam_zipf_list_file]
             + pam_zipf_list.options | default([]) | map('string') | list }}
      register: pam_zipf_list_result
      changed_when: pam_zipf_list_result.rc == 0 and (pam_zipf_list_result.stdout | from_json).changed
      when: not ansible_check_mode

- name: Remove the list {{ pam_zipf_list.name }}
  when: pam_zipf_list.state | default('present') == 'absent'
  block:
    - name: Run zipfctl list remove {{ pam_zipf_list.name }}
      ansible.builtin.command:
        argv: [zipfctl, list, remove, --json, "{{ pam_zipf_list.name }}"]
      register: pam_zipf_list_result
      changed_when: pam_zipf_list_result.rc == 0 and (pam_zipf_list_result.stdout | from_json).changed
      when: not ansible_check_mode

    - name: Delete the source of {{ pam_zipf_list.name }}
      ansible.builtin.file:
        path: "{{ pam_zipf_cache_directory }}/{{ pam_zipf_list.name }}.list"
        state: absent
