"""The teacher-flip-rate search: which context most often puts the frozen model right?"""
