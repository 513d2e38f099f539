package xds

// StopRetryTimer reports whether the timer was running. Nothing may be sending.
func (s *Stream) StopRetryTimer() bool {
	s.inbox.mu.Lock()
	defer s.inbox.mu.Unlock()
	return s.retry != nil && s.retry.Stop()
}
