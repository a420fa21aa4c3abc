"""Subjects, by their two-digit code in the Classification of Instructional Programs (CIP)."""

SUBJECTS = {
    1: "Agriculture",
    3: "Natural resources",
    4: "Architecture",
    5: "Area, ethnic and gender studies",
    9: "Communication and journalism",
    10: "Communications technology",
    11: "Computing",
    12: "Personal and culinary services",
    13: "Education",
    14: "Engineering",
    15: "Engineering technology",
    16: "Languages",
    19: "Family and consumer sciences",
    22: "Law",
    23: "English",
    24: "Liberal arts",
    25: "Library science",
    26: "Biology",
    27: "Mathematics and statistics",
    29: "Military technology",
    30: "Interdisciplinary studies",
    31: "Recreation and fitness",
    38: "Philosophy and religion",
    39: "Theology",
    40: "Physical sciences",
    41: "Science technology",
    42: "Psychology",
    43: "Security and law enforcement",
    44: "Public administration",
    45: "Social sciences",
    46: "Construction",
    47: "Mechanics and repair",
    48: "Precision production",
    49: "Transport",
    50: "Visual and performing arts",
    51: "Health professions",
    52: "Business",
    54: "History",
}

SUBJECT_COLUMNS = tuple(f"PCIP{code:02}" for code in SUBJECTS)

OTHER_DISCIPLINE = "Technical and applied"

DISCIPLINES = {
    "Humanities": (5, 9, 13, 16, 22, 23, 24, 30, 38, 39, 54),
    "Science and engineering": (4, 11, 14, 26, 27, 40),
    "Social sciences": (42, 45),
    "Business": (52,),
    "Arts": (50,),
}
DISCIPLINES[OTHER_DISCIPLINE] = tuple(
    code for code in SUBJECTS if not any(code in codes for codes in DISCIPLINES.values())
)
