# What builds for other platforms. A standard library works only with its own version of rustc.
channels: [conda-forge]
dependencies:
  - rust=1.94.0
  - rust-src=1.94.0
  - rust-std-aarch64-apple-darwin=1.94.0
  - rust-std-aarch64-unknown-linux-gnu=1.94.0
  - python=3.12
  - pip
  - pip: [cargo-zigbuild==0.24.1, ziglang==0.15.2]
