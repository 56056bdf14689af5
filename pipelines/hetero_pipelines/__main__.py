from hetero_pipelines.cli import main

main()
