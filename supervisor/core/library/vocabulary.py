"""The words by which a person asks for a package, rules one out, or only talks."""

from supervisor.core.library.imports import words

PHRASES = {
    "instead of": "instead-of",
    "rather than": "rather-than",
    "anything but": "except",
    "'d like": " want",
    "i want you to": "please",
    "i want to": "please",
    "we should ": "please ",
}
BEFORE_AN_ORDER = words("""
        yes ok okay sure fine please now actually let's you can may could would will go ahead pip npm pnpm yarn bun uv
    """)
ASKING = words("use using install add with via try import prefer get approve allow")
REFUSING = words("""
        no not don't dont never without avoid remove drop uninstall replace except shouldn't mustn't cannot can't won't
        instead-of rather-than stop neither nor skip forget ditch rid ban forbid deny decline reject hate dislike
    """)
# What a name is only compared with, or comes from: "like pandas does", "port it from moment".
DISTANCING = words("like unlike than from")
# After a name, these make it the subject of a remark: "pandas is too heavy".
REMARKING = words("is isn't are aren't was wasn't has does doesn't seems looks would won't can't sucks")
CONSENTING = words("fine ok okay approved allowed")
LINKS = words(", and or the both latest also just plus")
KINDS = words("library package module crate gem lib dependency framework")
# Typed where a package's name is expected, these show that the words are talk.
CHATTER = (ASKING | REFUSING | DISTANCING | REMARKING | CONSENTING) | words("""
        a an the it its that this is to in of on for by i you we me my do go too so but if why what which how who
        yes wait help maybe later first again instead please thanks hand yourself own else other another something
    """)
# Packages whose names are everyday words: "handle the requests" does not name one.
EVERYDAY_WORDS = words("""
        a an the it is to in of on for this that and or all any app api arrow async attrs auth base black bottle
        build bytes cache canvas chart check clean cli click client code color colors commander config cookie
        core cors coverage cron crypto cryptography csv data database datasets date db debug deep delay diff
        docker docs email env error errors evaluate events express fetch file files fire fix form format fs git
        glob hash history html http i18n image ini install invoke json keyboard limit lint list log logger
        logging mail markdown marked math memory mock model models module moment money ms name new next node
        open package parse parser path pdf process progress prompt prompts python query queue random regex
        request requests responses retry rich router run safety schedule schema send serve server sh sharp six
        sql table tar tempfile test tests text time tmp token toml tools tree type types typing ui update url
        user util utils uuid validator validators version watch web when xml yaml zip
    """)
