from modelbuild.cli import main

main()
