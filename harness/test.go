package harness

import "testing"

// Test runs each scenario in the given files and folders as a subtest.
func Test(t *testing.T, options Options, paths ...string) {
	t.Helper()
	suite, err := Load(options, paths...)
	if err != nil {
		t.Fatal(err)
	}
	suite.Test(t)
}

// Test runs each of the suite's scenarios as a subtest, and closes the suite when they are done.
func (s *Suite) Test(t *testing.T) {
	t.Helper()
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	for _, c := range s.Cases() {
		t.Run(c.Name, func(t *testing.T) {
			if s.options.Parallel > 1 {
				t.Parallel()
			}
			switch result := c.Run(t.Context()); {
			case result.Err() != nil:
				t.Error("\n", result)
			case result.Verdict != Pass:
				t.Skip("\n", result)
			default:
				t.Log(result)
			}
		})
	}
}
