from moodbase.cli import main

main()
