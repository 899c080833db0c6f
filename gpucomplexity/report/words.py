"""What a report says to someone who has never heard of the measures."""

SCALE = "Higher is harder, and most measures run from 0 to 1."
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
    "A bar to the left means that subspaces with the feature are easier than those without it. The thin line spans two "
    "standard errors either side; among many features, about one in twenty clears that by chance."
)
COMPARISON = (
    "A method is a way of drawing subsets, and a problem is a way of splitting the classes. A long line means that "
    "the method's subsets differ much in difficulty."
)
MAP = (
    "Each row is placed so as to keep as much of the table's spread as two dimensions can. Hardness was measured on "
    "all the features, so rows that overlap here may lie apart there."
)
HARDEST = "A row that lies among another class may be mislabelled, or just unusual. These are worth a look."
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

ROW_SCORES = {
    "label": "The row's class, as given.",
    "kdn": "The share of the row's nearest neighbours that belong to another class.",
    "n1": "The share of the row's links, in the shortest network that joins all rows, that lead to another class.",
    "n2": "How far the nearest row of its own class is, against the nearest of another; over 0.5, the other is nearer.",
    "lsc": "How few rows of its class are nearer to it than the nearest row of another class.",
    "lsr": "How near another class is, against the farthest row of its own.",
    "usefulness": "How rarely other rows of its class have it nearer than their nearest row of another class.",
    "harmfulness": "How often it is the nearest row of another class to other rows.",
    "f1": "How often its features lie within the range of another class.",
    "type": "Safe, borderline, rare or outlier, by how many of its five nearest neighbours belong to another class.",
    "neighbour_label": "The commonest label among its nearest neighbours.",
    "rank": "Its place among all rows, from the hardest.",
}
