---
galaxy_info:
  role_name: pam_zipf
  namespace: pam_zipf
  author: pam_zipf contributors
  description: Install and configure pam_zipf, which refuses popular and guessable passwords
  license: MIT OR Apache-2.0
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [all]
dependencies: []
