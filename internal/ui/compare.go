package ui

import (
	"fmt"

	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/verb/compare"
)

// ExpectComparison gives the document its fields even if nothing can be compared.
func (u *UI) ExpectComparison() { u.setReport(comparisonJSON(&compare.Report{})) }

// Comparison prints the report of ctl compare.
func (u *UI) Comparison(r *compare.Report) {
	u.setReport(comparisonJSON(r))
	u.Idle()
	var differing int64
	for _, part := range []struct {
		kind  compare.Kind
		title string
	}{
		{compare.Missing, "Missing from the cluster"},
		{compare.Extra, "Extra in the cluster"},
		{compare.OtherValue, "Different in value"},
		{compare.OtherExpiry, "Different in expiry"},
		{compare.TooBig, "Too big to read"},
	} {
		for _, name := range r.Libraries[part.kind] {
			differing++
			u.Say("%s: the function library %s", part.title, text.Key(name))
		}
		d := r.Differences[part.kind]
		if d.Count == 0 {
			continue
		}
		differing += d.Count
		u.Say("%s: %s", part.title, text.Count(d.Count, "key"))
		for _, key := range d.First {
			where := ""
			if key.DB != 0 {
				where = fmt.Sprintf(" (database %d)", key.DB)
			}
			u.Line("  %s%s", text.Key(key.Name), where)
		}
		if more := d.Count - int64(len(d.First)); more > 0 {
			u.Line("  and %s more", text.Number(more))
		}
	}
	switch {
	case r.Equal():
		u.Done("compared %s, and found no difference.", text.Count(r.Compared, "key"))
	case r.Complete:
		u.Say("Compared %s, and found %s.", text.Count(r.Compared, "key"), text.Count(differing, "difference"))
	}
}

type comparedKeyJSON struct {
	DB  topology.DB `json:"db"`
	Key string      `json:"key"`
}

type differenceJSON struct {
	Count int64             `json:"count"`
	Keys  []comparedKeyJSON `json:"keys"`
}

type compareJSON struct {
	Equal           bool                  `json:"equal"`
	Complete        bool                  `json:"complete"`
	Compared        int64                 `json:"compared"`
	Missing         differenceJSON        `json:"missing"`
	Extra           differenceJSON        `json:"extra"`
	DifferentValue  differenceJSON        `json:"different_value"`
	DifferentExpiry differenceJSON        `json:"different_expiry"`
	TooBig          differenceJSON        `json:"too_big"`
	Libraries       comparedLibrariesJSON `json:"libraries"`
}

type comparedLibrariesJSON struct {
	Missing   []string `json:"missing"`
	Extra     []string `json:"extra"`
	Different []string `json:"different"`
}

func comparisonJSON(r *compare.Report) compareJSON {
	of := func(kind compare.Kind) differenceJSON {
		d := differenceJSON{r.Differences[kind].Count, []comparedKeyJSON{}}
		for _, key := range r.Differences[kind].First {
			d.Keys = append(d.Keys, comparedKeyJSON{key.DB, text.Escape(key.Name)})
		}
		return d
	}
	libraries := func(kind compare.Kind) []string { return append([]string{}, r.Libraries[kind]...) }
	return compareJSON{
		Equal: r.Equal(), Complete: r.Complete, Compared: r.Compared,
		Missing: of(compare.Missing), Extra: of(compare.Extra), TooBig: of(compare.TooBig),
		DifferentValue: of(compare.OtherValue), DifferentExpiry: of(compare.OtherExpiry),
		Libraries: comparedLibrariesJSON{libraries(compare.Missing), libraries(compare.Extra), libraries(compare.OtherValue)},
	}
}
