"""``compare`` and ``correlate``, and the ``Study`` that they return."""
