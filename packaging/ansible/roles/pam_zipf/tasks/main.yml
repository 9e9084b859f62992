---
- name: Check the variables
  ansible.builtin.import_tasks: check_variables.yml

- name: Create the cache directory
  ansible.builtin.file:
    path: "{{ pam_zipf_cache_directory }}"
    state: directory
    owner: root
    group: root
    mode: "0700"

- name: Query the installed packages
  ansible.builtin.package_facts:

# On a new host the module is installed last, so that it never runs with the default policy. On
# an upgrade it accompanies the daemon, whose exact version it depends on.
- name: Install the daemon
  ansible.builtin.include_tasks: install.yml
  vars:
    pam_zipf_components: >-
      {{ ['daemon']
         + (['selinux'] if pam_zipf_package_format == 'rpm' and ansible_facts.selinux.status == 'enabled' else [])
         + (['module'] if pam_zipf_package_names.module in ansible_facts.packages else []) }}

- name: Configure the daemon
  ansible.builtin.import_tasks: configure.yml

- name: Join the fleet
  ansible.builtin.include_tasks: fleet.yml
  when: pam_zipf_fleet_bundle | length > 0

- name: Manage the lists
  ansible.builtin.include_tasks: list.yml
  loop: "{{ pam_zipf_lists }}"
  loop_control:
    loop_var: pam_zipf_list
    label: "{{ pam_zipf_list.name }}"

- name: Install the module
  ansible.builtin.include_tasks: install.yml
  vars:
    pam_zipf_components: [module]
  when: pam_zipf_package_names.module not in ansible_facts.packages

- name: Add the module to the PAM stack
  ansible.builtin.include_tasks: "{{ pam_zipf_stack_manager | replace('-', '_') }}.yml"
  when: pam_zipf_stack_manager != 'none'

- name: Run zipfctl doctor
  ansible.builtin.command: zipfctl doctor --quick
  register: pam_zipf_doctor
  changed_when: false
  # Exit status 1 means warnings only.
  failed_when: pam_zipf_doctor.rc not in [0, 1]
  when: pam_zipf_run_doctor

- name: Show the warnings of zipfctl doctor
  ansible.builtin.debug:
    var: pam_zipf_doctor.stdout_lines
  when: pam_zipf_doctor.rc | default(0) == 1
