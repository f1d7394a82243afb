package node

// fields reads a flat array of names and values.
func fields(reply any) map[string]any {
	flat, _ := reply.([]any)
	m := make(map[string]any, len(flat)/2)
	for i := 0; i+1 < len(flat); i += 2 {
		m[str(flat[i])] = flat[i+1]
	}
	return m
}

func str(reply any) string {
	s, _ := reply.(string)
	return s
}

func integer(reply any) int64 {
	n, _ := reply.(int64)
	return n
}

func array(reply any) []any {
	a, _ := reply.([]any)
	return a
}
