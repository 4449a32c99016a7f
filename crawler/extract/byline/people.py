"""Tells a person's name from two capitalised words, where nothing else marks it as a name."""

import unicodedata

from shardcrawl.crawler.extract.byline.names import is_full_name
from shardcrawl.crawler.extract.text import has_cjk

# Common given names of Europe and the Americas, without accents. Those that are words too are left out.
_GIVEN_NAMES = """
    aaron abdul abigail achim adam adrian adriana agnes ahmad ahmed aisha alain alan albert alberto
    alejandro aleksandra alessandro alex alexander alexandra alexandre alexis alfred ali alice alicia
    alina alison allison amanda amelia amelie amir amit amy ana anders andre andrea andreas andres
    andrew andrzej andy angela angelika angus anita anja anke ann anna anne annette annie annika anthony
    antje antoine anton antonia antonio arne arthur ashley astrid axel barbara barry bastian beate
    beatriz becky ben benedikt benjamin bernard bernd bernhard beth bettina bianca bill birgit bjorn bob
    boris brad brandon brendan brett brian brigitte britta bruce bruno bryan caitlin camille cara carl
    carla carlo carlos carmen carol carola carolin carolina caroline carsten catherine cecile celine
    charles charlie charlotte chiara chloe chris christian christiane christina christine christoph
    christophe christopher claire clara claude claudia claudio claus clemens colin constanze corinna
    cornelia craig cristina cynthia dagmar dan dana daniel daniela danielle danny darren dave david
    deborah denis denise dennis derek detlef diana diane didier diego dieter dietmar dirk dmitry dominic
    dominik dominique donald donna doris dorothea doug douglas dylan ed eduardo edward eleanor elena
    elisa elisabeth elizabeth elke ellen emilie emily emma emmanuel enrique eric erica erich erik erika
    erin ernst esther ethan eva evan fabian fabio fatima fatma federico felipe felix fernando finn fiona
    florence florian frances francesca francesco francis francisco francois frank franz franziska frauke
    fred frederic frederik friedrich fritz gabriel gabriela gabriele gareth gary gavin geoff georg
    george gerald gerd gerhard gilles giorgio giovanni giulia giuseppe glen glenn gordon grace graham
    greg gregor gregory guido guillaume gunter gunther hanna hannah hannes hans harald harry hartmut
    hassan heather heidi heike heiko heinrich heinz helen helena helene helga helmut hendrik henning
    henri henrik henry herbert hermann holger holly horst howard hugo ian igor ines inga ingo ingrid
    irene irina iris isabel isabella isabelle ivan jack jacob jacqueline jacques jake jakob jakub james
    jamie jan jana jane janet janina jared jasmin jason javier jay jean jeff jeffrey jen jennifer jenny
    jens jeremy jerome jerry jesse jessica jill jim joachim joan joanna joao jochen joe joel johan
    johann johanna johannes john jon jonas jonathan jorg jorge jorn jose josef joseph josh joshua juan
    judith juergen julia julian juliane julie julien jurgen justin jutta kai karen karin karl karsten
    katarzyna kate katharina katherine kathleen kathrin kathryn kathy katie katja katrin keith kelly ken
    kenneth kerstin kevin kim kirsten klaus konrad konstantin kristen kristin kristina krzysztof kurt
    kyle larry lars laura lauren laurence laurent lawrence lea leah lena leo leon leonardo leonie liam
    linda lindsay lisa liz lorenzo lothar louis louise luca lucas lucia lucy ludwig luis luisa lukas
    luke lutz madeleine magdalena maik maike malte manfred manuel manuela marc marcel marcin marco
    marcos marcus mareike marek maren margaret maria marianne marie marina mario marion marius mark
    marko markus marta martha martin martina mary mathias mathieu matt matteo matthew matthias max
    maximilian maya megan mehmet meike melanie melissa michael michaela michal michel michele michelle
    miguel mike miriam mirko mohamed mohammad mohammed molly monica monika moritz muhammad mustafa nadia
    nadine nadja nancy naomi natalia natalie natasha nathalie nathan neil nicholas nick nico nicola
    nicolas nicole niklas nikolaus nils nina noah nora norbert olaf ole olga oliver olivia olivier omar
    otto pablo pamela paola paolo pascal patricia patrick paul paula pauline pawel pedro pete peter petr
    petra phil philip philipp philippe pia pierre piotr priya rachel rafael rahul rainer raj ralf ralph
    raphael raymond rebecca regina reinhard renate rene ricardo richard rick rita rob robert roberto
    robin rodrigo roger roland rolf ron ronald rosa ross rudiger rudolf russell ruth ryan sabine sabrina
    sally sam samantha samuel sandra sanjay sara sarah sascha saskia scott sean sebastian sebastien
    sergey sergio seth shane shannon sharon silke silvia simon simona simone sofia sonia sonja sophia
    sophie stefan stefanie stefano steffen stephan stephane stephanie stephen steve steven stuart susan
    susanne suzanne sven svenja sylvia sylvie tamara tanja tara ted teresa terry theo theresa thierry
    thomas thorsten till tilman tim timo timothy tina tobias todd tom tomas tomasz tony torsten tracy
    travis trevor tyler udo ulf ulla ulrich ulrike ursula uta ute uwe valentin valentina valerie vanessa
    vera verena veronica veronika victor victoria viktor vincent vladimir volker walter wayne wendy
    werner wiebke wilhelm william winfried wolfgang wolfram xavier yannick yves yvonne zach zoe
"""
# Family names of Asia, where they are far fewer than given names.
_FAMILY_NAMES = """
    chen cheng feng gao guo huang jiang khan kumar lee li liang lin liu nguyen sato singh suzuki tanaka
    wang wong wu xie xu yang zhang zhao zheng zhou zhu
"""
_FIRST = frozenset((_GIVEN_NAMES + _FAMILY_NAMES).split())
_LAST = frozenset(_FAMILY_NAMES.split())
_HONORIFICS = ("dr.", "dr", "prof.", "prof")


def is_known_person(text: str) -> bool:
    """A full name with a common part. Most names of the world have none, so False proves little."""
    if has_cjk(text):
        return is_full_name(text)
    if len(text) > 60 or not is_full_name(text):
        return False
    words = unicodedata.normalize("NFKD", text.lower()).encode("ascii", "ignore").decode().split()
    words = [word for word in words if word not in _HONORIFICS]
    return 1 < len(words) < 5 and (words[0].partition("-")[0] in _FIRST or words[-1] in _LAST)
