from .checkpoint import Checkpoint as Checkpoint
from .copied_images import image_copies as image_copies
from .copied_texts import text_copies as text_copies
from .images import encode_images as encode_images
from .texts import encode_texts as encode_texts
