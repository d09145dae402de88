# sinter-cli.
