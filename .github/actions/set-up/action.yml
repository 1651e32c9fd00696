name: Set up
description: Rust, Node 20, and the namespaces that the tests use on Linux.
runs:
  using: composite
  steps:
    - uses: actions/setup-node@v4
      with:
        node-version: 20
    - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      shell: bash
    - name: Allow user namespaces, which the disk faults and Codex's sandbox need
      if: runner.os == 'Linux'
      run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
      shell: bash
