"""The names of the months in the main languages of Europe."""

_LANGUAGES = """
january february march april may june july august september october november december
januar februar märz april mai juni juli august september oktober november dezember
jänner feber maerz april mai juni juli august september oktober november dezember
janvier février mars avril mai juin juillet août septembre octobre novembre décembre
enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre
gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre
janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro
januari februari maart april mei juni juli augustus september oktober november december
januar februar marts april maj juni juli augusti september oktober november desember
ianuarie februarie martie aprilie mai iunie iulie august septembrie octombrie noiembrie decembrie
stycznia lutego marca kwietnia maja czerwca lipca sierpnia września października listopada grudnia
styczeń luty marzec kwiecień maj czerwiec lipiec sierpień wrzesień październik listopad grudzień
ledna února března dubna května června července srpna září října listopadu prosince
января февраля марта апреля мая июня июля августа сентября октября ноября декабря
январь февраль март апрель май июнь июль август сентябрь октябрь ноябрь декабрь
січня лютого березня квітня травня червня липня серпня вересня жовтня листопада грудня
ocak şubat mart nisan mayıs haziran temmuz ağustos eylül ekim kasım aralık
一月 二月 三月 四月 五月 六月 七月 八月 九月 十月 十一月 十二月
"""


def _by_name() -> dict[str, int]:
    """Each name, and its first three or four letters where those fit only one month."""
    months: dict[str, set[int]] = {"mrz": {3}, "mrt": {3}, "fevrier": {2}, "aout": {8}, "decembre": {12}}
    for language in _LANGUAGES.strip().splitlines():
        for number, name in enumerate(language.split(), 1):
            for spelling in (name, name[:3], name[:4]):
                months.setdefault(spelling, set()).add(number)
    return {spelling: numbers.pop() for spelling, numbers in months.items() if len(numbers) == 1}


MONTHS = _by_name()
