---
# Installs the packages of pam_zipf_components in one transaction.
- name: Install from the host's repositories
  ansible.builtin.package:
    name: "{{ pam_zipf_components | map('extract', pam_zipf_package_names) }}"
    state: present
  when: pam_zipf_package_files | length == 0

- name: Install from package files
  when: pam_zipf_package_files | length > 0
  vars:
    pam_zipf_package_paths: >-
      {{ pam_zipf_components | map('regex_replace', '.+', pam_zipf_cache_directory ~ '/\g<0>.' ~ pam_zipf_package_format) }}
  block:
    - name: Copy the package files
      ansible.builtin.copy:
        src: "{{ pam_zipf_package_files[item] }}"
        dest: "{{ pam_zipf_cache_directory }}/{{ item }}.{{ pam_zipf_package_format }}"
        owner: root
        group: root
        mode: "0600"
      loop: "{{ pam_zipf_components }}"

    # The apt module checks each file separately, so it cannot upgrade two interdependent ones.
    - name: Install the deb files # noqa: command-instead-of-module
      ansible.builtin.command:
        argv: >-
          {{ ['apt-get', 'install', '--yes', '--no-remove', '--option=Dpkg::Options::=--force-confold']
             + pam_zipf_package_paths }}
      environment:
        DEBIAN_FRONTEND: noninteractive
        LC_ALL: C
      register: pam_zipf_apt
      changed_when: "'Setting up ' in pam_zipf_apt.stdout"
      when: pam_zipf_package_format == 'deb'

    - name: Install the RPM files
      ansible.builtin.dnf:
        name: "{{ pam_zipf_package_paths }}"
        disable_gpg_check: "{{ pam_zipf_allow_unsigned_rpms }}"
        state: present
      when: pam_zipf_package_format == 'rpm' and not ansible_check_mode
