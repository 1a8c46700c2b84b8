from modelbuild.cli import launch

launch()
