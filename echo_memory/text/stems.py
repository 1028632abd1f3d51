"""One form for all the inflections of a word. The script chooses the rules: no language is detected."""

import re
import threading
import unicodedata

import Stemmer

from echo_memory.text.scripts import without_accents

# A foreign word is listed only if it is not also an English one (German "die", Spanish "son").
_STOP_WORDS = """
a about after again all also am an and any are as at be because been before being between both but by can
could did do does doing during each for from had has have having he her here hers herself him himself his
how i if in into is it its itself just me my myself nor of on or our ours ourselves she should so some such
than that the their theirs them themselves then there these they this those through to too until us very was
we were what when where which while who whom whose why will with would you your yours yourself
de del el la las los una que por para en es como cual da dos das uma um em na nao foi qual
le les un une du et est dans pour sur avec qui au il di della che
der dem ein eine einen einer und ist sind von zu für auf im wie wird het een
и в во на с со к по о об от до из за у для что как это а но же ли бы он она они мы вы я был была было были
где когда кто какой какая какие
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

# Forms that are also other words (left, saw, rose, bit) are not here.
_IRREGULAR_FORMS = """
become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
child:children choose:chose,chosen come:came draw:drawn drink:drank drive:drove,driven eat:ate,eaten
fall:fell,fallen feel:felt fight:fought find:found fly:flew,flown foot:feet forget:forgot,forgotten
freeze:froze,frozen get:got,gotten give:gave,given go:goes,went,gone grow:grew,grown hear:heard
hide:hid,hidden hold:held index:indices keep:kept know:knew,known lead:led learn:learnt lose:lost make:made
man:men meet:met mouse:mice pay:paid ride:rode,ridden run:ran say:said see:seen sell:sold send:sent
show:shown sing:sang,sung sleep:slept speak:spoke,spoken spend:spent stand:stood steal:stole,stolen
swim:swam take:took,taken teach:taught tell:told think:thought throw:threw,thrown tooth:teeth
understand:understood wear:wore,worn wife:wives win:won woman:women write:wrote,written
"""
_BASE_FORMS = {
    form: base for base, forms in (entry.split(":") for entry in _IRREGULAR_FORMS.split()) for form in forms.split(",")
}

# The English stemmer already removes the -s and -es of most European plurals. These are the others
# whose endings English hardly uses, so that undoing them costs English nothing.
_SINGULARS = {
    "coes": "cao",  # Portuguese
    "soes": "sao",
    "agens": "agem",
    "ais": "al",
    "veis": "vel",
    "eaux": "eau",  # French
    "aux": "al",
    "zioni": "zione",  # Italian
    "sioni": "sione",
}
_PLURAL = re.compile(f"(?<=..)(?:{'|'.join(_SINGULARS)})$")
# German and Dutch -en, on words long enough that what remains is still distinctive.
_GERMANIC_ENDING = re.compile(r"(?<=.{4}[^aeiou])en$")
_MIN_ROMANCE_STEM = 7  # shorter ones that differ in the last vowel are often two names: Mario, Maria

_LANGUAGES = {
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "TAMIL": "tamil",
}
_stemmers = threading.local()  # a Snowball stemmer keeps the word that it is working on


def stem(lower: str) -> str:
    """The stem of a word that is already in lower case."""
    word = without_accents(lower)
    if not word:
        return word
    if word.isascii():
        return _latin_stem(word) if word.isalpha() else word
    language = _LANGUAGES.get(unicodedata.name(word[-1], "").partition(" ")[0])
    return (_snowball(language, word) or word) if language else word


def _latin_stem(word: str) -> str:
    word = _BASE_FORMS.get(word) or _PLURAL.sub(lambda plural: _SINGULARS[plural[0]], word)
    root = _snowball("english", word)
    if len(root) >= _MIN_ROMANCE_STEM and (root[-1] in "ao" or word.removesuffix("s")[-1] == root[-1] == "i"):
        return root[:-1]
    singular = _GERMANIC_ENDING.sub("", root)
    return root if singular == root else _snowball("english", singular)


def _snowball(language: str, word: str) -> str:
    own = vars(_stemmers)
    if language not in own:
        own[language] = Stemmer.Stemmer(language, 0)
    return str(own[language].stemWord(word))
