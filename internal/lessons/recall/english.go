package recall

import (
	"strings"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/lexical"
)

// vocabulary is what ranking knows of English, by term.
type vocabulary struct {
	framing, times map[string]bool
	months         map[string]time.Month
	synonyms       map[string][]string
}

var english = sync.OnceValue(func() *vocabulary {
	v := &vocabulary{framing: termSet(framingWords), times: termSet(timeWords),
		months: map[string]time.Month{}, synonyms: map[string][]string{}}
	for month := time.January; month <= time.December; month++ {
		term := lexical.Terms(month.String())[0]
		v.months[term], v.times[term] = month, true
	}
	for group := range strings.FieldsSeq(synonymGroups) {
		general, specific, oneWay := strings.Cut(group, ">")
		heads := lexical.Terms(general)
		for _, term := range heads {
			v.synonyms[term] = append(v.synonyms[term], heads...)
			if oneWay {
				v.synonyms[term] = append(v.synonyms[term], lexical.Terms(specific)...)
			}
		}
	}
	return v
})

func termSet(words string) map[string]bool {
	set := map[string]bool{}
	for _, term := range lexical.Terms(words) {
		set[term] = true
	}
	return set
}

func asksWhen(question string) bool {
	question = strings.ToLower(strings.TrimSpace(question))
	for _, cue := range []string{"how long", "what year", "which year", "what month", "which month", "what day", "what date"} {
		if strings.Contains(question, cue) {
			return true
		}
	}
	return strings.HasPrefix(question, "when ")
}

// framingWords shape a question and are seldom what it is about.
const framingWords = `kind type sort mention say tell describe according likely many much long often
recently during after before thing way get go make take use think feel share ago time up out over all other`

const timeWords = `yesterday today tonight tomorrow ago last next since recently week weekend month year
monday tuesday wednesday thursday friday saturday sunday spring summer autumn winter`

// synonymGroups lists everyday words that can stand for each other. Those after ">" are
// kinds of what comes before it: they answer it, but not the other way round.
const synonymGroups = `
mother,mom,mum father,dad grandmother,grandma,granny,gran grandfather,grandpa,grandad
child,kid>son,daughter,baby parent>mother,mom,mum,father,dad sibling>brother,sister
spouse,partner>husband,wife,girlfriend,boyfriend friend,buddy,pal colleague,coworker
family,relative>mom,mum,dad,parent,brother,sister,kid,aunt,uncle,cousin marry,marriage,wedding
pet,animal>dog,cat,puppy,kitten,rabbit,bird,turtle,snake dog,puppy,pup cat,kitten
movie,film photo,picture,pic,photograph book,novel>read song,track,tune concert,gig
job,work,career,profession,occupation business,company,firm shop,store house,home,apartment,flat
car,vehicle>truck,van bike,bicycle,cycling trip,travel,journey,vacation,holiday,visit
buy,purchase start,begin finish,complete,end fix,repair,mend move,relocate attend,join,participate
receive,get gift,present like,love,enjoy,favorite,prefer hate,dislike fear,afraid,scared
die,death,passed ill,illness,sick,disease injury,hurt>sprain,broke,twisted doctor,physician
class,course,lesson,workshop college,university,school study,learn competition,contest,tournament
award,prize,trophy,medal food,meal,dish,recipe>cook,bake,dinner,lunch exercise,workout>gym,run,yoga
sport>football,soccer,basketball,tennis,swim,baseball,golf instrument>guitar,piano,violin,drum,cello,flute
art,artwork>paint,draw,sculpture,pottery relax,unwind,destress>calm,peace advice,tip,suggest,recommend
problem,issue,trouble,setback,challenge plan,goal,aim happy,glad sad,upset big,large,huge
cost,price,pay meeting,appointment phone,mobile childhood>kid,young,little`
