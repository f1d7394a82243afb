package plan

import "testing"

func TestACopyIsDroppedUnlessAClientMayHaveWrittenIt(t *testing.T) {
	for name, test := range map[string]struct {
		Copy
		want Fate
	}{
		"there is none":              {Copy{SourceHasKey: true}, Fate{}},
		"the source has the key":     {Copy{Exists: true, SourceHasKey: true}, Fate{Drop: true}},
		"the key may have moved":     {Copy{Exists: true, IsAsSent: true, NoClientWrote: true}, Fate{InDoubt: true}},
		"a client deleted the key":   {Copy{Exists: true, GoneMeansDeleted: true, NoClientWrote: true}, Fate{Drop: true}},
		"and may have set it again":  {Copy{Exists: true, GoneMeansDeleted: true, IsAsSent: true}, Fate{Drop: true, InDoubt: true}},
		"and has given it new value": {Copy{Exists: true, GoneMeansDeleted: true}, Fate{InDoubt: true}},
	} {
		if got := JudgeCopy(test.Copy); got != test.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
