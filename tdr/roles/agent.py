from tdr.roles.conversation import Exhausted as Exhausted
