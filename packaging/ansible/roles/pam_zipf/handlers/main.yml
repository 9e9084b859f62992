---
# systemd_service would start an inactive daemon, which then generates its key.
- name: Reload zipfd # noqa: command-instead-of-module
  ansible.builtin.command: systemctl try-reload-or-restart zipfd.service
  changed_when: true
