"""What the tests share: fixtures, the test server and its clients."""
