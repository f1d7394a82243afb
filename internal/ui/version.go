package ui

// Version prints the report of ctl version.
func (u *UI) Version(version string) {
	u.setReport(struct {
		Version string `json:"ctl_version"` // "version" is that of the document's format
	}{version})
	u.Line("ctl version %s", version)
}
