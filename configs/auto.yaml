# The default. It needs no choice: crashes, exceptions and hangs are found at whichever stage they
# occur. A graph file is also compared with eager; a program is compared only if it failed.
version: 1
accuracy: auto
reduce: true
keep_bundle: false
