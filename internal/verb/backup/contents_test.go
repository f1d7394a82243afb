package backup

import (
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/transfer/folder"
)

func TestInspect(t *testing.T) {
	const keys, end = "\x00\x01a\x01v\x00\x01b\x01v", "\xff\x00\x00\x00\x00\x00\x00\x00\x00"
	for _, c := range []struct {
		name, file     string
		whole, counted bool
	}{
		{"known", "REDIS0011" + keys + end, true, true},
		{"newer version", "REDIS0099" + keys + end, true, false},
		{"newer type", "REDIS0011" + keys + "\x63" + end, true, false},
		{"cut short", "REDIS0011" + keys, false, false},
		{"newer, and cut short", "REDIS0099" + keys, false, false},
		{"newer, with a wrong checksum", "REDIS0099" + keys + "\xff12345678", false, false},
	} {
		shard := folder.Shard{Slots: slot.Of(slot.ForKey("a")), Bytes: int64(len(c.file))}
		err := inspect(strings.NewReader(c.file), &shard)
		if (err == nil) != c.whole || (shard.Keys != nil) != c.counted || c.counted && *shard.Keys != 1 {
			t.Errorf("%s: got %+v and %v", c.name, shard, err)
		}
	}
}
