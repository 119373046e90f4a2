"""The study of CB1, CB2 and CB3 by Rimer and Martinez, and what the library's defaults make of them."""
