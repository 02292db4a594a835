"""`genmodel demo`."""

import click

lazy from genmodel.demo.story import story


@click.command("demo")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Another seed evolves another formula.")
def command(seed: int) -> None:
    """Run the age and fat example, offline."""
    for block in story(seed):
        click.echo("\n".join(block) + "\n")
