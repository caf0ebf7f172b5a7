using System;

namespace Duplex
{
    /// <summary>Distinct individuals from one cast: the same ones that Python's Model.crowd gives for a seed.</summary>
    public static class Crowd
    {
        /// <summary>
        /// Becomes individual `number` (from 0) of a crowd: mostly one character, partly another, with every dial
        /// turned a little. Difficulty and context stay as they are.
        /// </summary>
        public static void JoinCrowd(this Controls controls, int number, int seed = 0)
        {
            var characters = controls.Cast.Characters;
            var dials = controls.Cast.Dials;
            var place = seed * 7919L + number + 1;
            var prime = 1;
            var own = (int)(Draw(place, ref prime) * characters.Count);
            var partner = (own + 1 + (int)(Draw(place, ref prime) * (characters.Count - 1))) % characters.Count;
            controls.Blend(characters[own].Name, characters[partner].Name, (float)(Draw(place, ref prime) / 2));
            for (var i = 0; i < dials.Count; i++)
                controls.SetDial(dials[i].Name, (float)(Draw(place, ref prime) - 0.5));
        }

        // Steps of a prime's square root fill [0, 1) evenly, so that even a small crowd has no twins.
        static double Draw(long place, ref int prime)
        {
            prime++;
            while (!IsPrime(prime))
                prime++;
            return Fraction(0.5 + place * Fraction(Math.Sqrt(prime)));
        }

        static double Fraction(double number) => number - Math.Floor(number);

        static bool IsPrime(int number)
        {
            for (var divisor = 2; divisor * divisor <= number; divisor++)
                if (number % divisor == 0)
                    return false;
            return true;
        }
    }
}
