using System;
using System.Collections.Generic;

namespace Duplex
{
    /// <summary>Something cannot be played as it is set up. The message names the cause and the fix.</summary>
    public sealed class CastException : Exception
    {
        public CastException(string message, Exception cause = null) : base(message, cause) { }

        internal static CastException Unknown(string kind, string name, IEnumerable<string> known)
        {
            var names = string.Join(", ", known);
            return new CastException($"There is no {kind} '{name}'. There is: {(names == "" ? "none" : names)}.");
        }
    }
}
