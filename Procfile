web: shellhand serve
