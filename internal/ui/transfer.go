package ui

import (
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/transfer"
)

func (u *UI) transferPlan(j *transfer.Job) {
	keys, shards := text.Count(j.Keys, "key"), text.Count(len(j.Snapshot.Owners()), "shard")
	verb := map[bool]string{false: "Copy", true: "Move"}[j.Options.Move]
	switch source := j.Source.(type) {
	case *transfer.Files:
		u.Say("Restore %s, about %s, from %s into %s.", keys, text.Bytes(j.Bytes), text.Count(source.Count(), "file"), shards)
	case *transfer.Servers:
		if source.Match != "" {
			u.Say("%s the keys that match %s, out of about %s, from %s into %s.", verb, text.Key(source.Match), keys, source, shards)
		} else {
			u.Say("%s about %s and %s from %s into %s.", verb, keys, text.Bytes(j.Bytes), source, shards)
		}
	}
	if j.Options.Replace {
		u.Say("Keys that the cluster has under the same names will be overwritten.")
	}
	for _, what := range j.Left {
		u.Say("This will leave behind %s.", what)
	}
	u.planNote(j.Eviction.Note())
}

func (u *UI) transferResult(j *transfer.Job, r *transfer.Result) {
	verb, expired := "Imported", ""
	if _, isRestore := j.Source.(*transfer.Files); isRestore {
		verb, expired = "Restored", text.Number(r.Expired)+" had expired; "
	}
	u.Say("%s %s; %s there already; %s%s left behind.", verb, text.Count(r.Imported, "key"), text.Number(r.Present), expired, text.Number(r.LeftKeys))
	u.unverified(r.Unverified)
	u.evicted(r.Evicted, j.Eviction)
	for _, what := range r.Left {
		u.Say("Left behind: %s.", what)
	}
	if r.SourceWritten && !j.Options.Move {
		u.Say("The source was written to meanwhile, so the copy may differ from it. Stop its writers, and use ctl compare to see where.")
	}
}
