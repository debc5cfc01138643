from .cli import app

app(prog_name="fedbench")
