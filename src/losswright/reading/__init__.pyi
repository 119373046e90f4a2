from .files import read_file as read_file
from .layout import Layout as Layout
from .layout import Table as Table
from .layout import Template as Template
