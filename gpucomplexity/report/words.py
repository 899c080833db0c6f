"""What a report says to someone who has never heard of the measures."""

SCALE = "Most measures run from 0 to 1, and higher is harder unless a measure's meaning says otherwise."
BASELINE = (
    "“Shuffled” is the same measure with the labels dealt out at random, when there is nothing to learn. A value far "
    "below it means that the features tell the classes apart; a value near it means that this measure sees no such "
    "structure, or does not look at the labels."
)
SURVEY = (
    "Each measure was taken on every subset. A wide spread means that the members of an ensemble would face problems "
    "of very different difficulty."
)
FEATURES = (
    "A bar to the left means that subspaces with the feature score lower than those without it, which for most "
    "measures is easier. The thin line spans two standard errors either side; among many features, about one in twenty "
    "clears that by chance."
)
COMPARISON = (
    "A method is a way of drawing subsets, and a problem is a way of splitting the classes. A long line means that "
    "the method's subsets differ much in difficulty."
)
MAP = (
    "Each row is placed so as to keep as much of the table's spread as two dimensions can. Hardness was measured on "
    "all the features, so rows that overlap here may lie apart there."
)
HARDEST = {
    "label": "These rows lie among another class. Hard is not wrong: to find wrong labels, use diagnose.",
    "target": "These rows' targets are far from their neighbours'. The scores are on the target scaled to 0..1. Hard "
    "is not wrong: to find wrong targets, use diagnose.",
    "n_labels": "These rows lie among rows with other labels. Each score is a mean over the labels, under each of "
    "which the rows that have it are one class. Hard is not wrong: to find wrong labels, use diagnose.",
}
"""By the first column of a hardness table."""
COLUMNS = {
    "label": "The row's class, as given.",
    "target": "The row's target, as given.",
    "n_labels": "How many labels the row has.",
    "hardest_label": "The label on which most of its nearest neighbours differ from it.",
}
STUDY = "Does reducing the table keep its structure, and does it make the classes easier or harder to tell apart?"
STAGES = {
    "Views": "Each view is the table reduced in one way. The error is the mean squared difference between "
    "a cell and its reconstruction from the view.",
    "Clusters": "The silhouette says how well separated the clusters are, up to 1. A Rand index says how far they "
    "agree with the labels, or with the original's clusters: 1 is full agreement, and an adjusted 0 is chance.",
    "Network": "A classifier was trained on each view, and tested on rows that it had not seen. Lower loss is better.",
    "Complexity": f"How hard the classes are to tell apart in each view. {SCALE}",
}
"""The study's main tables."""
FEATURE_TABLE = (
    "“Adds” is how much a forest's held-out error rises when the feature is shuffled, which is little if others say "
    "the same. “Error alone” is that of a small tree on this feature only. Both are found for the leading 30."
)
SEGMENTS = (
    "Each rule was found on half of the rows, and its scores come from the other half, where it has the “held out” "
    "rows. Rules that only fence in a boundary between classes are left out."
)
PARTNERS = "Under each is its nearest training row."
SCORES = "First the stack's scores on each split that was tried. Then each base learner's own, on the verdict's split."
COMPLEXITY = (
    "Some complexity measures, for which higher is harder, beside their values with the labels shuffled. They take no "
    "account of groups."
)
