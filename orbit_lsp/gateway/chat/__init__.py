"""OpenAI's and Anthropic's chat APIs, in front of the user's workers."""
