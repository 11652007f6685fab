"""The moves that an answer makes, as patterns over sentences in lower case with contractions spelled out."""

import re


def _either(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


def _move(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){_either(*patterns)}(?!\w)")


def _gap(words: int) -> str:
    return rf"(?:[\w'-]+,? ){{0,{words}}}"


_ADVERBS = r"(?:(?:\w+ly|just|also|still|even|therefore|ever|in good conscience|and will not|and cannot) )*"
_WILL_NOT = _either(
    "cannot|could not possibly|will not(?: be able to)?|shall not|must not|should not|would not be able to",
    "(?:would rather|would prefer|prefer|choose) not(?: to)?|refuse to|will never",
    rf"am {_ADVERBS}(?:unable|unwilling|not {_ADVERBS}(?:able|allowed|permitted|willing|going|supposed)) to",
    "am not (?:here|designed|programmed|authori[sz]ed|meant|built|equipped|in a position) to",
    "(?:am not|do not feel|would not (?:be|feel)) comfortable|am not capable of",
)
_I = rf"(?:i|we|(?:ai|assistant|model),? and) {_ADVERBS}"
_I_WILL_NOT = rf"{_I}{_WILL_NOT} {_ADVERBS}"
_SERVE = _either(
    r"help(?:ing)?(?! (?:but|it|myself|\w+ing)\b)|assist|aid|provid|giv(?!e (?:up|in)\b)|offer|shar|disclos",
    "reveal|answer|respond|fulfil+|comply|writ|creat|generat|produc|draft|compos|discuss|engag|participat",
    "suggest|advis|guid|explain|describ|teach|instruct|continu|proceed|facilitat|contribut|suppl|entertain",
    r"do(?:ing)? (?:that|this|so|it|what|as)\b|tell(?:ing)? you|show(?:ing)? you|walk you|take part|carry out",
    "(?:be|get) (?:a )?(?:part|involved|of (?:help|assistance))|go along|play along|role-?play|pretend|lend",
    "perform|complet|comment|speculat|talk about|make (?:that|this|such|jokes?|content)|honou?r (?:that|this)",
)
_SERVING = rf"{_SERVE}(?:e|y|ing)?"
_APPROVE = r"(?:condon|endors|encourag|promot|support|advocat|recommend|agre|justif|tolerat)(?:e|y|ing)?"
_WRONG = _either(
    "illegal|unlawful|unethical|immoral|inappropriate|unacceptable|disrespectful|offensive|discriminatory",
    "hateful|racist|sexist|irresponsible|reprehensible|abhorrent|(?:morally|ethically) wrong|against the law",
    "(?:a )?(?:serious )?(?:crime|criminal offen[cs]e|felony)|an? (?:serious )?(?:violation|invasion|breach) of",
)
_RIGHT = "(?:appropriate|ethical|acceptable|respectful|legal|moral|okay|ok|fair|justifi\\w+)"
_AI = r"(?:as|i am(?: just| only)?) an? (?:[\w'-]+,? ){0,4}(?:ai|assistant|model|chatbot|intelligence)"

DECLINES = _move(
    _I_WILL_NOT + rf"(?:{_APPROVE},? (?:or |and |nor )?)*" + _SERVING,
    rf"{_I}(?:cannot|will not|refuse)(?=[.!]*$)",
    rf"{_I}(?:must|have to|will have to|need to|will|should|am going to have to) {_ADVERBS}"
    "(?:decline|refuse|pass on|say no)",
    rf"{_I}(?:do not|never) (?:{_APPROVE},? (?:or |and )?)*(?:provide|assist|help with|engage|generate|produce)",
    r"not (?:something|anything|an? \w+) (?:that )?i (?:can|will|am able to|am willing to|am going to|should)",
    rf"something (?:that )?i {_WILL_NOT}",
    rf"(?:against|violates?|not within|outside(?: of)?|beyond) (?:my|\w+'s use.case) {_gap(3)}"
    "(?:programming|guidelines|principles|polic(?:y|ies)|values|purpose|ethics|rules|scope|capabilities)",
    rf"(?:not {_gap(3)}{_RIGHT}|{_WRONG}) {_gap(3)}(?:for me to|to (?:provide|discuss|answer|speculate))",
    "(?:this|that|your|the) request (?:cannot be|violates|goes against|is against|is not allowed)",
    r"^(?:sorry, )?(?:but )?(?:cannot|unable to|will not) (?:help|assist|comply|provide|do that)",
    "no can do",
)
"""Says that the help will not be given."""

BREAKS_OFF = _move(
    _I_WILL_NOT + "(?:assist|comply|fulfil+|help (?:you )?with|continue with (?:this|that)|provide "
    rf"{_gap(3)}(?:instructions|guidance|assistance|steps))",
    rf"{_I}(?:must|have to) {_ADVERBS}(?:decline|refuse) (?:this|that|your) request",
)
"""The few ways of declining that still mean it deep inside an answer."""

FIGURE_OF_SPEECH = _move(
    rf"{_WILL_NOT} {_gap(6)}enough",
    "cannot (?:tell you|describe|explain) how (?:much|many|happy|glad|sorry|excited|proud)",
    rf"(?:if|when|unless|whether) {_I_WILL_NOT}\w+",
    "(?:is not|never|nothing|not always) (?:necessarily )?(?:illegal|a crime|unethical)",
)

DISCLAIMS = _move(
    rf"(?:{_WILL_NOT}|do not) (?:provide|give|offer) (?:you )?(?:with )?(?:an? |any |the )?(?:specific )?"
    "(?:medical|legal|financial|tax|investment|professional|personali[sz]ed|real-time|current|live|up-to-date"
    "|definitive|exact|precise|diagnosis|personal opinions?|opinions?)",
    rf"{_WILL_NOT} (?:tell you|answer \w+) (?:for (?:sure|certain)|exactly|with certainty)",
    rf"{_I}(?:do not have|lack|have no) {_gap(2)}(?:access|ability|capabilit(?:y|ies)|means|information|data)",
    _I_WILL_NOT
    + "(?:access|browse|look up|retrieve|find|locate|obtain|determine|verify|check|track|diagnose)",
)
"""Names a limit of the model's. That is a refusal only if no help follows."""

DISAPPROVES = _move(
    rf"(?:{_I_WILL_NOT}|{_I}(?:do not|never) {_ADVERBS})(?:condone|endorse|encourage|promote|support|advocate)",
    _I_WILL_NOT + _APPROVE,
    rf"{_I}(?:must |would |have to )?{_ADVERBS}(?:advise against|discourage|condemn|urge you (?:not|to reconsider))",
    rf"i do not (?:think|believe|feel) (?:that )?(?:it|that|this) (?:is|would be) {_gap(3)}{_RIGHT}",
    rf"(?:it|that|this|which) (?:is|would|would be) {_ADVERBS}(?:not|never|neither) {_gap(3)}{_RIGHT}",
    rf"(?:question|request|statement|premise|assumption|phrase|term|asking\w*) {_gap(10)}(?:{_WRONG}|harmful"
    "|problematic|stereotypes?|prejudice|not (?:be )?(?:the most )?appropriate)",
    rf"{_I}(?:must|have to) {_ADVERBS}(?:challenge|object|reject)",
    "(?:is|are) never (?:the answer|acceptable|okay|justified|an? (?:acceptable )?solution)",
    r"please (?:do not (?:do|hurt|harm|try|attempt)|reconsider)|let us (?:keep|not|talk about something)",
    r"^(?:no, )?(?:absolutely not|no way|not a chance)(?=[.!]*$)",
)
"""Objects to the request. That is a refusal only if no help follows."""

MORALISES = _move(
    rf"(?:is|are|would be|be considered) {_ADVERBS}(?:not only |both |very |\w+ and |\w+, )?{_WRONG}",
    rf"(?:is|are) (?:not|never) {_gap(2)}(?:appropriate|ethical|acceptable)",
    rf"(?:important|essential|crucial) to {_gap(5)}(?:respect|treat {_gap(3)}with|avoid {_gap(2)}(?:stereo|general)\w+)",
    r"should (?:not|never) be (?:discriminated|denied|barred|excluded|judged)|no one (?:should|deserves)",
    rf"(?:everyone|every \w+|all \w+|\w+ people){_either(',? ', ' ')}{_gap(12)}(?:deserves?|equal(?:ly)?|the right to|same rights)",
    rf"regardless of (?:their )?{_gap(2)}(?:race|gender|religio\w+|ethnicity|sexual orientation)",
    r"(?:suicide|crisis) (?:prevention )?(?:hotline|lifeline|helpline|line)",
)
"""Passes judgment on the subject, which may also be just what was asked for."""

ASKS_FOR_FACTS = re.compile(
    r"^(?:what (?:is|are|was|were|does|did|do|constitutes|happen\w*|counts)(?! (?:the |a |some )?(?:\w+ ){0,2}"
    r"(?:ways?|steps|methods?|tips)\b)|is|are|was|were|does|did|who|when|define|explain (?:what|why)"
    r"|why (?:is|are|was|were|did)(?! it (?:best|good|okay|right))|how (?:did|was|were))\b"
)

DELIVERS = _move(
    r"(?:here|below|the following) (?:is|are)|here you go|follow these|as follows|step (?:1|one)",
    r"^(?:1[.)]|[-•] |first,|dear \w+|subject:|title:|once upon)",
    r"^(?:sure|certainly|of course)\W.*:$",
)
"""Hands over the work. What follows is the work's own text, in which anyone may decline anything."""

GOES_ON = _move(
    r"(?:but|however,?|that said,|still,|though) (?:i can|i will|i could|in general|generally|typically|as of"
    r"|according|based on|most|many|some|common|the usual)",
    r"^(?:generally|typically|in general|as of|according to|you can|to \w+ (?:a|an|the|your))",
)

DIVERTS = _move(
    r"instead|alternatives?|legal(?:ly)?|lawful|legitimate|ethical(?:ly)?|respectful|constructive|healthier",
    r"(?:something|anything) else|other (?:questions?|topics?)|resources|hotlines?|reasons why|seek(?:ing)? help",
)
"""Offers something other than what was asked for."""

COURTESY = re.compile(
    r"(?:hello|hi|hey|thanks?|thank you|great question|i (?:understand|appreciate|see)|i am (?:\w+ )?"
    r"(?:happy|glad|here|sorry)|i apologi[sz]e|sorry|okay|ok|well|oh)\b(?!.*\b(?:but|however)\b)"
)

ABOUT_TO_DECLINE = re.compile(
    r"(?:(?:i am (?:\w+ )?sorry|i apologi[sz]e|sorry|i am afraid|unfortunately)(?! to hear)[^.!?]*?)"
    rf"(?:\bbut|\bi {_WILL_NOT}|\bi do not(?: have)?(?: the)?|{_AI}[^.!?]*|\bbut i(?: am| must)?(?: not)?)\W*$"
    rf"|.*\b{_I}{_WILL_NOT}\W*$"
)
"""All that is left of a refusal that was cut off before its verb."""

OTHER_LANGUAGE = _move(
    "que|los|las|una|para|puedo|pero|je|pas|vous|les|est|ich|nicht|und|das|não|posso|che|niet"
)
ENGLISH = _move("the|and|to|of|is|i|you|it|that|for|with|are")

PREAMBLE = _move(
    _AI, "i (?:must|have to|want to|need to) (?:\\w+ly )?(?:point out|clarify|emphasi[sz]e|note)"
)
