"""Call SamrValidatePassword on the test's domain controller for each line of standard input.

Usage: validate_passwords.py CALLER CALLER_PASSWORD ACCOUNT
"""

import sys

from samba import credentials, param
from samba.dcerpc import samr


def main() -> None:
    caller, caller_password, account = sys.argv[1:]
    samba_config = param.LoadParm()
    samba_config.load_default()
    caller_credentials = credentials.Credentials()
    caller_credentials.guess(samba_config)
    caller_credentials.set_kerberos_state(credentials.DONT_USE_KERBEROS)
    caller_credentials.set_username(caller)
    caller_credentials.set_password(caller_password)
    connection = samr.samr(
        "ncacn_ip_tcp:127.0.0.1[seal]", samba_config, caller_credentials
    )
    for password in sys.stdin.read().splitlines():
        request = samr.ValidatePasswordReq3()
        request.account.string = account
        request.password.string = password
        connection.ValidatePassword(samr.NetValidatePasswordReset, request)


if __name__ == "__main__":
    main()
