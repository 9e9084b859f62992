%bcond_without selinux
# RHEL 9's SQLite 3.34 is too old for rusqlite. Elsewhere, use the system's, which receives security updates.
%if 0%{?rhel} && 0%{?rhel} < 10
%bcond_without bundled_sqlite
%else
%bcond_with bundled_sqlite
%endif

%global debug_package %{nil}
%global unitdir %{_prefix}/lib/systemd/system
%global sysusersdir %{_prefix}/lib/sysusers.d
%global pamdir %{_libdir}/security
%global plugindir %{_prefix}/lib/zipf
%global policy %{_datadir}/selinux/packages/zipf.pp

Name:           pam_zipf
Version:        0.2.0
Release:        1%{?dist}
Summary:        PAM module that refuses popular and guessable passwords
Group:          System Environment/Base
# The embedded guess model is CC-BY-SA-4.0: see model-license.
License:        (MIT OR Apache-2.0) AND CC-BY-SA-4.0
# `make tarball` creates it, with the crates vendored.
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  cargo >= 1.100
BuildRequires:  gcc
BuildRequires:  gettext
BuildRequires:  pam
%if %{without bundled_sqlite}
BuildRequires:  pkgconfig(sqlite3)
%endif
%if %{with selinux}
BuildRequires:  make
BuildRequires:  selinux-policy-devel
%endif
Requires:       pam >= 1.4.0
Requires:       zipfd = %{version}
Requires:       diffutils
Requires:       findutils
Requires:       gawk
Requires(preun): grep

%description
This module sends each new password to the local daemon, and refuses one that
is too short, guessable, on a ban list, or already submitted by too many
accounts. Installing it modifies no PAM stack: run zipf-authselect enable.

%package -n zipfd
Summary:        Daemon that evaluates the popularity and strength of new passwords
Group:          System Environment/Daemons
Requires(pre):  shadow-utils
# logger and setpriv, for the wrapper scripts.
Requires:       util-linux
Conflicts:      systemd < 249
%if %{with selinux}
Requires:       (zipfd-selinux = %{version}-%{release} if selinux-policy-targeted)
%endif
%if %{with bundled_sqlite}
Provides:       bundled(sqlite) = 3
%endif

%description -n zipfd
The daemon counts submitted passwords in a keyed, noisy sketch, which stores no
password, and evaluates each new one. A command-line tool administers it,
manages ban lists and reports on a site's password distribution.

%package -n zipf-kerberos
Summary:        Refuses popular and guessable passwords in MIT Kerberos
Group:          System Environment/Daemons
Requires:       zipfd = %{version}
Requires(post): zipfd, krb5-server
Requires(preun): zipfd
Requires:       krb5-server

%description -n zipf-kerberos
This password quality module sends each new password to the local daemon,
and refuses one that is too short, guessable, on a ban list, or already
submitted by too many accounts. The server must be configured to load it:
see kerberos.md in the daemon's documentation.

%package -n zipf-openldap
Summary:        Refuses popular and guessable passwords in OpenLDAP
Group:          System Environment/Daemons
Requires:       zipfd = %{version}
Requires(post): zipfd, openldap-servers >= 2.5
Requires(preun): zipfd
Requires:       openldap-servers >= 2.5

%description -n zipf-openldap
This password policy check module sends each new password to the local
daemon, and refuses one that is too short, guessable, on a ban list, or
already submitted by too many accounts. The server must be configured to
load it: see openldap.md in the daemon's documentation.

%package -n zipf-389ds
Summary:        Refuses popular and guessable passwords in 389 Directory Server
Group:          System Environment/Daemons
Requires:       zipfd = %{version}
Requires(post): zipfd, 389-ds-base, acl
Requires(preun): zipfd
Requires:       389-ds-base, acl

%description -n zipf-389ds
This pre-operation plug-in sends each new password to the local daemon, and
refuses one that is too short, guessable, on a ban list, or already
submitted by too many accounts. The server must be configured to load it:
see 389ds.md in the daemon's documentation.

%if %{with selinux}
%package -n zipfd-selinux
Summary:        SELinux policy for the password popularity daemon
Group:          System Environment/Base
BuildArch:      noarch
Requires(post): policycoreutils
Requires(post): selinux-policy-targeted
Requires(postun): policycoreutils

%description -n zipfd-selinux
Confines the daemon, and allows programs that change passwords to connect to it.
%endif

%prep
%setup -q

%build
%if %{without bundled_sqlite}
export LIBSQLITE3_SYS_USE_PKG_CONFIG=1
%endif
packaging/compile.sh
%if %{with selinux}
make -C packaging/selinux -f %{_datadir}/selinux/devel/Makefile zipf.pp
%endif

%install
DESTDIR=%{buildroot} PREFIX=%{_prefix} SBINDIR=%{_sbindir} PAMDIR=%{pamdir} BINARIES=built \
    packaging/install.sh install
rm -r %{buildroot}%{_datadir}/pam-configs
gzip -9n %{buildroot}%{_mandir}/man?/*
%if %{with selinux}
install -D -m 644 packaging/selinux/zipf.pp %{buildroot}%{policy}
%endif
%find_lang %{name}

%check
built/zipfd --version
built/zipfctl --version

%preun
if [ "$1" -eq 0 ]; then
    %{_datadir}/zipf/check-unused %{_sysconfdir}/pam.d/* || exit 1
    %{_datadir}/zipf/check-quality-module %{_sysconfdir}/pam.d/system-auth
fi

%pre -n zipfd
getent group zipf >/dev/null || groupadd --system zipf
getent passwd zipf >/dev/null || useradd --system --gid zipf --home-dir /var/lib/zipf \
    --shell /sbin/nologin --comment "Password popularity daemon" zipf

# The scriptlets call systemctl directly, so that the package also builds where systemd's macros are absent.
%post -n zipfd
[ "$1" -gt 1 ] || systemctl --quiet enable zipfd.socket || :

%posttrans -n zipfd
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    systemctl try-restart zipfd.service || :
    ! systemctl --quiet is-enabled zipfd.socket || systemctl start zipfd.socket || :
fi

%preun -n zipfd
if [ "$1" -eq 0 ]; then
    systemctl --quiet disable zipfd.socket || :
    [ ! -d /run/systemd/system ] || systemctl stop zipfd.socket zipfd.service || :
fi

%postun -n zipfd
# Remove the link to fleet.conf if it dangles.
fleet_link=%{_sysconfdir}/systemd/system/zipfd.service.d/fleet.conf
[ -e $fleet_link ] || unlink $fleet_link 2>/dev/null || :

%post -n zipf-kerberos
%{_datadir}/zipf/configure-plugin enable kerberos || :

%preun -n zipf-kerberos
[ "$1" -gt 0 ] || %{_datadir}/zipf/configure-plugin disable kerberos

%post -n zipf-openldap
%{_datadir}/zipf/configure-plugin enable openldap || :

%preun -n zipf-openldap
[ "$1" -gt 0 ] || %{_datadir}/zipf/configure-plugin disable openldap

%post -n zipf-389ds
%{_datadir}/zipf/configure-plugin enable 389ds || :

%preun -n zipf-389ds
[ "$1" -gt 0 ] || %{_datadir}/zipf/configure-plugin disable 389ds

%if %{with selinux}
%post -n zipfd-selinux
semodule --priority 200 --install %{policy} || :
restorecon -R -i %{_sbindir}/zipfd %{_sysconfdir}/zipf /run/zipf /var/lib/zipf /var/lib/zipf-key || :

%postun -n zipfd-selinux
[ "$1" -gt 0 ] || semodule --priority 200 --remove zipf || :
%endif

%files -f %{name}.lang
%license built/model-license
%{pamdir}/pam_zipf.so
%{_sbindir}/zipf-authselect
%{_datadir}/zipf/check-quality-module
%{_datadir}/zipf/check-unused
%{_mandir}/man8/pam_zipf.8*
%{_mandir}/man8/zipf-authselect.8*

%files -n zipfd
%license built/crate-licenses built/model-license
%doc docs/*.md
%dir %{_sysconfdir}/zipf
%dir %{_sysconfdir}/zipf/zipfd.toml.d
%config(noreplace) %{_sysconfdir}/zipf/zipfd.toml
%{_bindir}/zipfctl
%{_bindir}/zipf-heimdal-check
%{_sbindir}/zipfd
%{unitdir}/zipfd.service
%{unitdir}/zipfd.socket
%{sysusersdir}/zipfd.conf
%dir %{_datadir}/zipf
%{_datadir}/zipf/configure-plugin
%{_datadir}/zipf/fleet.conf
%{_datadir}/zipf/monitoring/
%{_datadir}/zipf/run-zipfd
%{_datadir}/bash-completion/
%{_datadir}/fish/
%{_datadir}/zsh/
%{_mandir}/man1/zipf*.1*
%{_mandir}/man5/zipfd.toml.5*
%{_mandir}/man8/zipfd.8*

%files -n zipf-kerberos
%doc docs/kerberos.md
%license built/model-license
%dir %{plugindir}
%{plugindir}/libzipf_kerberos.so

%files -n zipf-openldap
%doc docs/openldap.md
%license built/model-license
%dir %{plugindir}
%{plugindir}/libzipf_openldap.so

%files -n zipf-389ds
%doc docs/389ds.md
%license built/model-license
%dir %{plugindir}
%{plugindir}/libzipf_389ds.so

%if %{with selinux}
%files -n zipfd-selinux
%{policy}
%endif

%changelog
* Fri Jan 08 2027 pam_zipf packagers <packagers@example.org> - 0.2.0-1
- See CHANGELOG.md for the changes and the upgrade steps

* Mon Jan 04 2027 pam_zipf packagers <packagers@example.org> - 0.1.0-1
- First release.
