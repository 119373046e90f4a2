from .checkpoint import Checkpoint as Checkpoint
from .copied_images import image_copies as image_copies
from .copied_texts import text_copies as text_copies
from .images import encode_images as encode_images
from .images import image_width as image_width
from .texts import encode_texts as encode_texts
from .texts import text_width as text_width
