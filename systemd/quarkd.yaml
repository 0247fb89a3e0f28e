# quarkd's settings. The keys are the flags of `quarkd --help`, without their dashes.
# `quarkd --config FILE --check` checks a file. Values that are commented out are examples.

# ---- Read at start-up ----

# Members of this group may connect.
socket-group: quarkd-users

# Fail, instead of falling back to the CPU.
backend: cuda

# Log each session.
verbose: true

# The daemon's budgets, in MiB or GiB. With one daemon for each GPU, set the last two so that all fit the host.
# device-memory: 70GiB
# pinned-memory: 8GiB
# shared-memory: 64GiB
# spill-memory: 64GiB

# Build deflation spaces where they pay, for solves that do not say otherwise.
# deflation: auto

# Seconds that a stop leaves for the jobs already taken. The rest go to the next daemon.
drain-timeout: 30

# Remote clients. The file holds the certificate chain and its key, and only the user quarkd should be able to read it.
# With one daemon for each GPU, give each its own port through QUARKD_REMOTE instead.
# remote: tls+tcp://0.0.0.0:7470
# tls-file: /etc/quarkd/tls.pem

# ---- Read again by `systemctl reload` ----

# Members of this group see and cancel everybody's jobs, and may drain the daemon. They need the socket's group too.
admin-group: quarkd-admins

# Each user's limits. Memory is a size, or a part of the daemon's budget.
user-device-memory: 75%
user-shared-memory: 50%
user-spill-memory: 50%
user-sessions: 256
user-jobs: 4096
# Combinations of lattice, action and solver in an hour that the daemon has to compile and tune anew.
user-kernels: 200

# Exceptions, by login name or uid. A weight of 2 gets twice the device time of the default, 1.
# A remote user needs a token of at least 16 characters:
#     openssl rand -hex 32 >token; tr -d '\n' <token | sha256sum
users:
  # 1001:
  #   weight: 2
  #   user-device-memory: 100%
  #   token-sha256: the 64 digits that sha256sum prints
