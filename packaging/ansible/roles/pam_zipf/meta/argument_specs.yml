---
argument_specs:
  main:
    short_description: Install and configure pam_zipf
    options:
      pam_zipf_enforce:
        description: False selects audit mode, in which pam_zipf counts and logs but refuses nothing.
        type: bool
      pam_zipf_check_logins:
        description: Whether the PAM stack checks existing passwords at login.
        type: bool
      pam_zipf_check_sssd_logins:
        description: Whether pam_zipf_check_logins also covers pam_sss. It applies only to authselect.
        type: bool
      pam_zipf_settings:
        description: Settings of zipfd.toml(5), except `enforce`.
        type: dict
      pam_zipf_lists:
        description: Lists to import or remove. Lists that are not named here are not modified.
        type: list
        elements: dict
        options:
          name:
            description: The list's name.
            type: str
            required: true
          state:
            description: Whether the list exists on the host. The default is present.
            type: str
            choices: [present, absent]
          src:
            description: A file on the control node.
            type: path
          path:
            description: A file or a directory of range files on the managed host.
            type: path
          entries:
            description: Passwords or words, one in each element.
            type: list
            elements: str
          options:
            description: Options of `zipfctl list add`, one argument in each element.
            type: list
            elements: str
      pam_zipf_fleet_bundle:
        description: The file on the control node that `zipfctl fleet enroll --bundle` wrote for this host.
        type: str
      pam_zipf_fleet_discard_counts:
        description: Whether joining the fleet may discard the counts that the host has under another key.
        type: bool
      pam_zipf_package_files:
        description: Package files on the control node. If empty, the host's repositories are used.
        type: dict
        options:
          daemon:
            description: The zipfd package.
            type: path
          module:
            description: The libpam-zipf or pam_zipf package.
            type: path
          selinux:
            description: The zipfd-selinux package.
            type: path
      pam_zipf_allow_unsigned_rpms:
        description: Whether to install RPM files without checking their signatures.
        type: bool
      pam_zipf_stack_manager:
        description: The program that adds the module to the PAM stack.
        type: str
        choices: [pam-auth-update, authselect, none]
      pam_zipf_run_doctor:
        description: Whether to run `zipfctl doctor` last, and fail if it reports an error.
        type: bool
