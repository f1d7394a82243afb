package admin

import "testing"

func TestOnlyProgressEarnsTime(t *testing.T) {
	first := &transfers{begun: 5, progress: 10}
	for name, test := range map[string]struct {
		now  transfers
		want bool
	}{
		"progressing":  {transfers{active: true, begun: 6, progress: 20}, true},
		"stalled":      {transfers{active: true, begun: 6, progress: 10}, false},
		"started over": {transfers{active: true, begun: 7, progress: 20}, false},
		"not syncing":  {transfers{begun: 5, progress: 20}, false},
	} {
		if got := test.now.areProgressing(first, first, 1); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
