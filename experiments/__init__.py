"""The benchmarks and the published studies. Run them from the checkout, as `python -m experiments.FOLDER.NAME`."""
