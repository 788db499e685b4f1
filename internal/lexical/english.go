package lexical

import (
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

// stem returns the term for a folded word, or "" for a stop word.
func stem(word string) string {
	if strings.HasSuffix(word, "n't") {
		return ""
	}
	word, _, _ = strings.Cut(word, "'")
	if base, special := specialWords()[word]; special {
		word = base
	}
	if word == "" || word[0] >= utf8.RuneSelf || word[len(word)-1] <= '9' {
		return word
	}
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}

// specialWords maps each stop word to "", and each irregular form to its base.
var specialWords = sync.OnceValue(func() map[string]string {
	words := map[string]string{}
	for word := range strings.FieldsSeq(stopWords) {
		words[word] = ""
	}
	for family := range strings.FieldsSeq(irregularForms) {
		base, forms, _ := strings.Cut(family, ":")
		for form := range strings.SplitSeq(forms, ",") {
			words[form] = base
		}
	}
	return words
})

// stopWords leaves out "may", which is a month, and the particles that tell
// "log in" from "log out" or "up" from "down".
const stopWords = `
a about also am an and any are as at be because been being both but by can cannot
could did do does doing done each either for from had has have having he her here
hers herself him himself his how i if in into is it its itself just me might mine
must my myself no nor not of on onto or our ours ourselves shall she should so
some such than that the their theirs them themselves then there these they this
those to too upon us very was we were what when where whether which while who whom
whose why will with would you your yours yourself yourselves`

// irregularForms lists what suffix stripping cannot join. It leaves out forms that
// are as often another word, such as "rose", "bit" and "ground".
const irregularForms = `
arise:arose,arisen awake:awoke,awoken beat:beaten become:became begin:began,begun
bend:bent bite:bitten bleed:bled blow:blew,blown break:broke,broken breed:bred
bring:brought build:built burn:burnt buy:bought catch:caught choose:chose,chosen
come:came creep:crept deal:dealt dig:dug draw:drew,drawn dream:dreamt
drink:drank,drunk drive:drove,driven eat:ate,eaten fall:fell,fallen feed:fed
feel:felt fight:fought find:found flee:fled fly:flew,flown forbid:forbade,forbidden
forget:forgot,forgotten forgive:forgave,forgiven freeze:froze,frozen get:got,gotten
give:gave,given go:went,gone,goes grow:grew,grown hang:hung hear:heard hide:hid,hidden
hold:held keep:kept kneel:knelt know:knew,known lay:laid lead:led leap:leapt
learn:learnt leave:left lend:lent light:lit lose:lost make:made mean:meant meet:met
mistake:mistook,mistaken overcome:overcame pay:paid rebuild:rebuilt
rewrite:rewrote,rewritten ride:rode,ridden ring:rang,rung rise:risen run:ran say:said
see:saw,seen seek:sought sell:sold send:sent sew:sewn shake:shook,shaken shine:shone
shoot:shot show:shown shrink:shrank,shrunk sing:sang,sung sink:sank,sunk sit:sat
sleep:slept slide:slid speak:spoke,spoken spell:spelt spend:spent spill:spilt spin:spun
stand:stood steal:stole,stolen stick:stuck sting:stung strike:struck swear:swore,sworn
sweep:swept swim:swam,swum swing:swung take:took,taken teach:taught tear:tore,torn
tell:told think:thought throw:threw,thrown undergo:underwent,undergone
understand:understood wake:woke,woken wear:wore,worn weave:wove,woven weep:wept win:won
withdraw:withdrew,withdrawn write:wrote,written
child:children foot:feet goose:geese half:halves knife:knives loaf:loaves man:men
mouse:mice person:people shelf:shelves thief:thieves tooth:teeth wife:wives wolf:wolves
woman:women index:indices criterion:criteria analysis:analyses
color:colour,colours favorite:favourite,favourites flavor:flavour,flavours
neighbor:neighbour,neighbours behavior:behaviour,behaviours center:centre,centres
theater:theatre,theatres license:licence,licences gray:grey`
