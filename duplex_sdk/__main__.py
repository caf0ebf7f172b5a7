from duplex_sdk.cli import main

main()
