"""From votes to the best label of each item, the quality of each source and the number of wrong labels.

Arrays in, arrays out. The items' features enter only as predictions by models that did not train on the item.
"""

from losswright.labels.classes import audit_classes
from losswright.labels.findings import Findings, Interval
from losswright.labels.numbers import audit_numbers
from losswright.labels.review import choose_for_review
from losswright.labels.verified import Verified
from losswright.labels.votes import Votes

__all__ = ["Findings", "Interval", "Verified", "Votes", "audit_classes", "audit_numbers", "choose_for_review"]
